# The hook is the Makefile's, so it runs the very checks and versions that `make lint` does.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: make lint
        language: system
        files: '\.py$|^pyproject\.toml$'
        pass_filenames: false
