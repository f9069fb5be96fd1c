"""The model: its weights, its file, its machine, and the models that come with cpgfind."""
