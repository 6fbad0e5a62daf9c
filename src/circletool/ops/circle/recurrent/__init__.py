"""Recurrent operators: LSTM, GRU, RNN and SVDF."""
