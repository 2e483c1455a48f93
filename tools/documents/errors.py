class DocumentError(Exception):
    """Why a file cannot be read or changed, in words for a person or a model."""
