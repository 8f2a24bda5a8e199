"""One file a group of instructions. Each translator returns C statements, or raises Untranslated."""
