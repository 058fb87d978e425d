"""Fine-tunes a small pretrained encoder to find entities, with `ChainHinge`, a CRF layer or plain cross-entropy.

    pip install transformers pytorch-crf
    python examples/encoder_tagger.py conll2002-es/esp.train.gz conll2002-es/esp.testb.gz

It downloads the encoder from Hugging Face, and takes about twenty minutes on two cores. docs/data.md says where
to get the two files.
"""

import gzip
import sys
import time

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torchcrf import CRF
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

from margrave.torch import ChainHinge

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TAGS = ["O", *(f"{role}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for role in "BI")]
IGNORED, BATCH, MOST_WORDS = -100, 16, 100


class CrossEntropy(nn.Module):
    """Labels each word on its own."""

    def forward(self, scores, labels):
        return nn.functional.cross_entropy(scores.transpose(1, 2), labels)

    def decode(self, scores, mask):
        return scores.argmax(2)


class Crf(nn.Module):
    """pytorch-crf takes no mask with holes, so this moves the words' places to the front, and back again."""

    def __init__(self):
        super().__init__()
        self.crf = CRF(len(TAGS), batch_first=True)

    def forward(self, scores, labels):
        mask = labels != IGNORED
        return -self.crf(*(packed(each, mask) for each in (scores, labels, mask)), reduction="token_mean")

    def decode(self, scores, mask):
        found = [label for labels in self.crf.decode(packed(scores, mask), packed(mask, mask)) for label in labels]
        return torch.full(mask.shape, IGNORED).masked_scatter(mask, torch.tensor(found))


def packed(tensor, mask):
    return pad_sequence(tensor[mask].split(mask.sum(1).tolist()), batch_first=True)


LAST_LAYERS = {
    "ChainHinge": lambda: ChainHinge(len(TAGS), reduction="token_mean"),
    "ChainHinge with BIO": lambda: ChainHinge(len(TAGS), label_names=TAGS, scheme="bio", reduction="token_mean"),
    "pytorch-crf": Crf,
    "cross-entropy": CrossEntropy,
}


def read(path):
    """Return the words and the tags of each sentence. A very long one is cut into pieces, to suit the encoder."""
    with gzip.open(path, "rt", encoding="latin-1") as file:
        blocks = [[line.split() for line in block.splitlines()] for block in file.read().strip().split("\n\n")]
    pieces = [rows[first : first + MOST_WORDS] for rows in blocks for first in range(0, len(rows), MOST_WORDS)]
    return [([row[0] for row in rows], [TAGS.index(row[-1]) for row in rows]) for rows in pieces]


def batches(sentences, tokenizer):
    """Yield sentences of like length. A word's label is at its first subword, and all other places are ignored."""
    sentences = sorted(sentences, key=lambda sentence: len(sentence[0]))
    for first in range(0, len(sentences), BATCH):
        words, tags = zip(*sentences[first : first + BATCH], strict=True)
        inputs = tokenizer(list(words), is_split_into_words=True, padding=True, return_tensors="pt")
        labels = torch.full(inputs["input_ids"].shape, IGNORED)
        for index, own in enumerate(tags):
            for word, tag in enumerate(own):
                labels[index, inputs.word_to_tokens(index, word).start] = tag
        yield inputs, labels


def train(last_layer, data, epochs):
    """Return a function that labels a batch."""
    encoder = AutoModel.from_pretrained(ENCODER).train()
    encoder.get_input_embeddings().requires_grad_(False)  # Most of its weights are here, and few would be touched.
    linear = nn.Linear(encoder.config.hidden_size, len(TAGS))
    layer = last_layer()
    groups = [{"params": encoder.parameters()}, {"params": [*linear.parameters(), *layer.parameters()], "lr": 1e-2}]
    optimiser, steps = torch.optim.AdamW(groups, lr=1e-4), epochs * len(data)
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    for index in torch.cat([torch.randperm(len(data)) for _ in range(epochs)]):
        inputs, labels = data[index]
        optimiser.zero_grad()
        layer(linear(encoder(**inputs).last_hidden_state), labels).backward()
        nn.utils.clip_grad_norm_(encoder.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    encoder.eval()
    return lambda inputs, mask: layer.decode(linear(encoder(**inputs).last_hidden_state), mask)


def entities(labels):
    """Return the (start, end, type) of each entity in a sentence, as conlleval finds them."""
    tags = [TAGS[label] for label in labels]
    cuts = [at for at, tag in enumerate(tags) if not (at and tag == "I" + tags[at - 1][1:])]
    return {(a, b, tags[a][2:]) for a, b in zip(cuts, [*cuts[1:], len(tags)], strict=True) if tags[a] != "O"}


@torch.no_grad()
def f1(tag, data):
    right = total = 0
    for inputs, labels in data:
        for own, found in zip(labels, tag(inputs, labels != IGNORED), strict=True):
            true, predicted = (entities(each[own != IGNORED]) for each in (own, found))
            right, total = right + len(true & predicted), total + len(true) + len(predicted)
    return 2 * right / total


def run(name, train_path, test_path, sentences=2000, epochs=2, seed=0):
    """Return the F1 on the test file with one of the last layers, and the seconds of training."""
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    data, test = (list(batches(each, tokenizer)) for each in (read(train_path)[:sentences], read(test_path)))
    torch.manual_seed(seed)
    started = time.perf_counter()
    tag = train(LAST_LAYERS[name], data, epochs)
    return {"seconds": time.perf_counter() - started} | {"f1": f1(tag, test)}


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for name in LAST_LAYERS:
        print("{}: F1 {f1:.1%}, after {seconds:.0f} seconds of training".format(name, **run(name, *sys.argv[1:])))
