"""A small web service that finds the spans in a text. `python examples/service.py MODEL` serves it on this machine.

    curl --data 'Ana flies to Oslo.' http://127.0.0.1:8000

`make_app(path)` is a WSGI application, so in production any such server can run it, in threads or forked processes.
"""

import json
import sys
from wsgiref.simple_server import make_server

from margrave import Predictor

MOST_BYTES = 100_000


def make_app(path):
    predictor = Predictor(path)

    def app(request, respond):
        size = request.get("CONTENT_LENGTH", "")
        if not (size.isdecimal() and int(size) <= MOST_BYTES):
            status, answer = "400 Bad Request", {"error": f"post a text of up to {MOST_BYTES} bytes, in UTF-8"}
        else:
            text = request["wsgi.input"].read(int(size)).decode(errors="replace")
            (spans,) = predictor.predict([text])
            found = [
                {"start": start, "end": end, "label": label, "text": text[start:end]} for start, end, label in spans
            ]
            status, answer = "200 OK", {"spans": found}
        respond(status, [("Content-Type", "application/json")])
        return [json.dumps(answer).encode()]

    return app


if __name__ == "__main__":
    make_server("127.0.0.1", 8000, make_app(sys.argv[1])).serve_forever()
