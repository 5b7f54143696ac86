version: v2
plugins:
  - protoc_builtin: python
    out: .
  - protoc_builtin: pyi
    out: .
