name: napari-infoflow
display_name: InfoFlow
