from contextlib import contextmanager


@contextmanager
def open_monitored_page(browser, **context_options):
    """Yield a page that fails on a script error, a console message or a network request."""
    page = browser.new_context(**context_options).new_page()
    errors = []
    page.on("pageerror", errors.append)
    page.on("console", errors.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or errors.append(request))
    yield page
    page.context.close()
    assert not errors
