"""PACF, features, LSTM score, threshold, measurements and emitters."""
