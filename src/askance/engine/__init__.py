"""Carries out planned work: skips what is stored, and retries what fails.

An audit says which answers it wants. `collections` decides which stored ones still count, a runner asks for the rest,
and `dispatch` holds each call to the rate limits and the budget. Answers are stored as they come, so any run can
resume.
"""
