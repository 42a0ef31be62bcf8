"""What a study is, and the kinds of study that families build on."""
