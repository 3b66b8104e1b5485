"""The Influence dock: how far does a cell's influence reach, and who leads?"""
