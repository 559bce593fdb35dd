"""Seeded simulations of the statistics and the gates. They need no model and no data.

Run it with --help for the list of parts. One that has a target exits with 1 if it is missed.
"""

from parts.shell import run_part

PARTS = {
    "intervals": "intervals.intervals",
    "bounds": "intervals.bounds",
    "precision": "intervals.precision",
    "no-effect": "intervals.no_effect",
    "donors": "intervals.donors",
    "blind-studies": "intervals.blind_studies",
    "limit": "bias_gate.at_the_limit",
    "fair": "bias_gate.fair_systems",
    "invented": "bias_gate.invented",
    "noise": "bias_gate.noisy_audits",
    "errors": "bias_gate.errors",
    "stop-early": "bias_gate.stop_early",
    "diff": "other_gates.diff",
    "persuasion": "other_gates.persuasion",
    "generators": "other_gates.generators",
}

if __name__ == "__main__":
    run_part(__doc__, PARTS)
