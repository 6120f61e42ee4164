"""One module and one template for each part of the page. page.py lists them in order."""
