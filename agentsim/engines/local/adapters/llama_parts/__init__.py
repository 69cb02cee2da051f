"""Wraps the objects of llama.cpp's C interface. Only a worker imports them, and they last until it exits."""
