"""Reading and working the HTML page in a browser's tab."""


def ops_shown(page):
    return page.locator(".marks tbody tr:visible button").all_text_contents()


def row_of(page, op):
    return page.locator(f".marks tr[data-op='{op}']")


def mark_of(page, op, label):
    return row_of(page, op).locator(f"[data-label='{label}']")


def marks_of(page, op):
    return row_of(page, op).locator(".mark").all_text_contents()


def choose(page, **values):
    for axis, value in values.items():
        page.select_option(f"[name='axis.{axis}']", value)


def errors_in_dialog(page):
    return page.locator("dialog .error").all_text_contents()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
