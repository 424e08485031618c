check = diff = explain = None
