"""Times that the table of jobs.py cannot show: in a browser, in a crowd, with real masks, and when things go wrong.

Run it with --help for the list of parts. One that has a target exits with 1 if it is missed.
"""

from parts.shell import run_part

PARTS = {
    "explorer": "extremes.explorer",
    "crowd": "crowd.crowd",
    "drawing": "cues.drawing_time",
    "hang": "extremes.hang",
    "long-replies": "extremes.long_replies",
}

if __name__ == "__main__":
    run_part(__doc__, PARTS)
