name: napari-infoflow
display_name: InfoFlow
categories: [Measurement, Image Processing, Dataset, Simulation]
contributions:
  commands:
    - id: napari-infoflow.analyse
      title: Find the flow, the radius and the leaders of a movie
      python_name: napari_infoflow.viewer.widgets.workbench:analyse
    - id: napari-infoflow.influence
      title: Find the interaction radius and the leaders
      python_name: napari_infoflow.viewer.widgets.workbench:influence
    - id: napari-infoflow.modes
      title: Split influence into its kinds
      python_name: napari_infoflow.viewer.widgets.workbench:modes
    - id: napari-infoflow.assays
      title: Measure a moving front, or waves in a reporter
      python_name: napari_infoflow.viewer.widgets.workbench:assays
    - id: napari-infoflow.save
      title: Save figures, results and settings
      python_name: napari_infoflow.viewer.widgets.workbench:save
    - id: napari-infoflow.batch
      title: Analyse many movies and compare conditions
      python_name: napari_infoflow.viewer.widgets.workbench:batch
    - id: napari-infoflow.flow
      title: Measure the flow of a movie
      python_name: napari_infoflow.viewer.widgets.workbench:flow
    - id: napari-infoflow.cells
      title: Find and follow single cells
      python_name: napari_infoflow.viewer.widgets.workbench:cells
    - id: napari-infoflow.alignment
      title: Check a flow against tracks
      python_name: napari_infoflow.viewer.widgets.workbench:alignment
    - id: napari-infoflow.simulate
      title: Simulate interacting cells
      python_name: napari_infoflow.viewer.widgets.workbench:simulate
    - id: napari-infoflow.read
      title: Open tracks, vectors or a movie
      python_name: napari_infoflow.viewer.widgets.readers:data_reader
    - id: napari-infoflow.read_result
      title: Open a saved result
      python_name: napari_infoflow.viewer.widgets.readers:result_reader
    - id: napari-infoflow.write_table
      title: Save a layer as a table with units
      python_name: napari_infoflow.viewer.layers.files:write_table
    - id: napari-infoflow.write_graph
      title: Save tracks as a GEFF graph
      python_name: napari_infoflow.viewer.layers.files:write_graph
    - id: napari-infoflow.write_image
      title: Save a map to scale
      python_name: napari_infoflow.viewer.layers.files:write_image
    - id: napari-infoflow.write_result
      title: Save the result that these layers show
      python_name: napari_infoflow.viewer.layers.files:write_result
    - id: napari-infoflow.sample_flock
      title: Open the flock sample
      python_name: napari_infoflow.viewer.layers.files:flock
    - id: napari-infoflow.sample_leader_zones
      title: Open the leader zones sample
      python_name: napari_infoflow.viewer.layers.files:leader_zones
    - id: napari-infoflow.sample_independent
      title: Open the independent cells sample
      python_name: napari_infoflow.viewer.layers.files:independent
    - id: napari-infoflow.sample_tissue
      title: Open the tissue sample
      python_name: napari_infoflow.viewer.layers.files:tissue
    - id: napari-infoflow.sample_wound
      title: Open the wound sample
      python_name: napari_infoflow.viewer.layers.files:wound
    - id: napari-infoflow.sample_waves
      title: Open the waves sample
      python_name: napari_infoflow.viewer.layers.files:waves
  widgets:
    - { command: napari-infoflow.analyse, display_name: Analyse movie, tabify: true }
    - { command: napari-infoflow.flow, display_name: Flow, tabify: true }
    - { command: napari-infoflow.cells, display_name: Cells, tabify: true }
    - { command: napari-infoflow.influence, display_name: Influence, tabify: true }
    - { command: napari-infoflow.modes, display_name: Modes, tabify: true }
    - { command: napari-infoflow.assays, display_name: Fronts and waves, tabify: true }
    - { command: napari-infoflow.save, display_name: Save, tabify: true }
    - { command: napari-infoflow.batch, display_name: Batch, tabify: true }
    - { command: napari-infoflow.alignment, display_name: Alignment, tabify: true }
    - { command: napari-infoflow.simulate, display_name: Simulate, tabify: true }
  readers:
    # Not TIFF: napari would ask which reader to use for every image. The widgets read the
    # calibration of those from the file.
    - command: napari-infoflow.read
      accepts_directories: true
      filename_patterns: [
        "*.csv", "*.tsv", "*.txt", "*.dat", "*.vec", "*.xls", "*.xlsx", "*.xlsm", "*.xml", "*.mdf",
        "*.csv.*", "*.tsv.*", "*.txt.*", "*.dat.*", "*.vec.*", "*.nd2", "*.czi", "*.lif",
        "*.mp4", "*.m4v", "*.mov", "*.avi", "*.mkv", "*.webm",
      ]
    - command: napari-infoflow.read_result
      filename_patterns: ["*.nc"]
  writers:
    - command: napari-infoflow.write_table
      display_name: table with units
      layer_types: [vectors]
      filename_extensions: [.csv]
    - command: napari-infoflow.write_table
      display_name: table with units
      layer_types: [tracks]
      filename_extensions: [.csv]
    - command: napari-infoflow.write_table
      display_name: table with units
      layer_types: [points]
      filename_extensions: [.csv]
    - command: napari-infoflow.write_graph
      display_name: GEFF graph
      layer_types: [tracks]
      filename_extensions: [.geff]
    - command: napari-infoflow.write_image
      display_name: map to scale
      layer_types: [image]
      filename_extensions: [.tif, .tiff, .csv]
    - command: napari-infoflow.write_result
      display_name: whole result
      layer_types: [image*, labels*, points*, shapes*, tracks*, vectors*]
      filename_extensions: [.nc]
  sample_data:
    - { key: flock, display_name: Flock, command: napari-infoflow.sample_flock }
    - key: leader_zones
      display_name: Leader zones
      command: napari-infoflow.sample_leader_zones
    - key: independent
      display_name: Independent cells
      command: napari-infoflow.sample_independent
    - { key: tissue, display_name: Tissue, command: napari-infoflow.sample_tissue }
    - { key: wound, display_name: Wound, command: napari-infoflow.sample_wound }
    - { key: waves, display_name: Waves, command: napari-infoflow.sample_waves }
