"""Test a fitted model on other patients."""
