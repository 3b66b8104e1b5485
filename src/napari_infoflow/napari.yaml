name: napari-infoflow
display_name: InfoFlow
categories: [Measurement, Image Processing, Dataset, Simulation]
contributions:
  commands:
    - id: napari-infoflow.flow
      title: Measure the flow of a movie
      python_name: napari_infoflow.widgets.flow:FlowWidget
    - id: napari-infoflow.alignment
      title: Check a flow against tracks
      python_name: napari_infoflow.widgets.alignment:AlignmentWidget
    - id: napari-infoflow.simulate
      title: Simulate interacting cells
      python_name: napari_infoflow.widgets.simulate:SimulateWidget
    - id: napari-infoflow.read
      title: Open tracks, vectors or a movie
      python_name: napari_infoflow.widgets.reader:get_reader
    - id: napari-infoflow.sample_flock
      title: Open the flock sample
      python_name: napari_infoflow.layers.samples:flock
    - id: napari-infoflow.sample_leader_zones
      title: Open the leader zones sample
      python_name: napari_infoflow.layers.samples:leader_zones
    - id: napari-infoflow.sample_independent
      title: Open the independent cells sample
      python_name: napari_infoflow.layers.samples:independent
  widgets:
    - { command: napari-infoflow.flow, display_name: Flow, tabify: true }
    - { command: napari-infoflow.alignment, display_name: Alignment, tabify: true }
    - { command: napari-infoflow.simulate, display_name: Simulate, tabify: true }
  readers:
    # Not TIFF or folders: napari would ask which reader to use for every image. The widgets
    # read the calibration of those from the file.
    - command: napari-infoflow.read
      filename_patterns:
        ["*.csv", "*.tsv", "*.txt", "*.xlsx", "*.xml", "*.vec", "*.nd2", "*.czi", "*.lif"]
  sample_data:
    - { key: flock, display_name: Flock, command: napari-infoflow.sample_flock }
    - key: leader_zones
      display_name: Leader zones
      command: napari-infoflow.sample_leader_zones
    - key: independent
      display_name: Independent cells
      command: napari-infoflow.sample_independent
