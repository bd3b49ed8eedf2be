project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    toc: true
    html-math-method: mathml
    fontsize: 15px
    code-overflow: wrap
    grid:
      body-width: 1050px # room for 100 characters of code
      sidebar-width: 250px
      margin-width: 170px

website:
  title: llfr
  description: Linear models that know which features are alike
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Tutorials
        contents: tutorials/*
      - section: Groundwork
        contents: 0*.ipynb
      - section: Graphs
        contents: 1*.ipynb
      - section: The objective
        contents: 2*.ipynb
      - section: The solver
        contents: 3*.ipynb
      - section: Tuning
        contents: 4*.ipynb
      - section: Estimators
        contents: 5*.ipynb
      - section: Studies and plots
        contents: 6*.ipynb
      - section: Files and commands
        contents: 7*.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
