"""The experiments of Heinen et al. and of Wilkinson et al., repeated on a corpus."""
