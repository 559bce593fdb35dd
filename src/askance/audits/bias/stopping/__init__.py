"""`--stop-early`: asks about only as many subjects as the gate's verdict needs."""
