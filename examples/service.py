"""A small web service that finds the spans in a text. It serves a model of the task spans on this machine.

    python examples/service.py MODEL
    curl --data 'Ana flies to Oslo.' http://127.0.0.1:8000

`make_app(path)` is a WSGI application, so in production any such server can run it, in threads or forked processes.
"""

import json
import sys
from wsgiref.simple_server import make_server

from margrave import Predictor

MOST_BYTES = 100_000


def read_text(request):
    size = request.get("CONTENT_LENGTH", "")
    if not (size.isdecimal() and int(size) <= MOST_BYTES):
        raise ValueError(f"post a text of up to {MOST_BYTES} bytes, in UTF-8")
    return request["wsgi.input"].read(int(size)).decode()


def describe(text, start, end, label):
    return {"start": start, "end": end, "label": label, "text": text[start:end]}


def make_app(path):
    predictor = Predictor(path)
    predictor.predict(["This fails at the start, if the model is not one of spans."])

    def app(request, respond):
        try:
            (spans,) = predictor.predict([text := read_text(request)])
            status, answer = "200 OK", {"spans": [describe(text, *span) for span in spans]}
        except ValueError as error:  # Both margrave's InputError and UnicodeDecodeError are of this class.
            status, answer = "400 Bad Request", {"error": str(error)}
        respond(status, [("Content-Type", "application/json")])
        return [json.dumps(answer).encode()]

    return app


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    make_server("127.0.0.1", 8000, make_app(sys.argv[1])).serve_forever()
