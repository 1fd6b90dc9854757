"""Which linear model should I use, and how good is it really?"""
