- id: skillbound
  name: skills stay within their declarations
  description: Fails when a changed skill needs more than its skillbound.toml allows.
  entry: skillbound hook pre-commit
  language: python
  require_serial: true
