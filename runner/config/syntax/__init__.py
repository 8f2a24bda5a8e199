"""The written forms: YAML as people save it, what `${...}` may do, and parsers' complaints in plain words."""
