from support import web_tables


def test_the_javascript_worker_has_the_tables_of_the_python_worker():
    assert web_tables.FILE.read_text() == web_tables.text(), "Run `python -P tests/support/web_tables.py`."
