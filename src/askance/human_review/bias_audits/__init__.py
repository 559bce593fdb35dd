"""The bias audits that the owner runs in the app, from the upload to the report."""
