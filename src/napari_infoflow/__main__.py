"""``python -m napari_infoflow`` is the ``infoflow`` command."""

from .cli import main

if __name__ == "__main__":
    main()
