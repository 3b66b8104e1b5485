"""The Modes dock: what kind of influence is it?"""
