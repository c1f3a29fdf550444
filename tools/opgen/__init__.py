"""Turns the op table into C++. The build runs it; what it writes is never committed."""
