load_from:
  - python_module:
      module_name: adventureworks_assets
      location_name: adventureworks_assets
