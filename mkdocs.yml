site_name: uqconf
site_description: Confidence and abstention for LLM answers, in LangChain and LlamaIndex
site_dir: build/site
# With plain file names the site also opens from disk.
use_directory_urls: false
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that git hosts make, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [shared, .]
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Home: index.md
  - Start:
      - Tutorial: tutorial.md
      - Install: install.md
      - How an answer is checked: claims.md
      - What it cannot detect: limits.md
  - Add it to your application:
      - LangChain: langchain.md
      - LangChain agents: agents.md
      - LlamaIndex: llamaindex.md
      - LlamaIndex agents: llamaindex-agents.md
      - Options and results: options.md
      - Context: context.md
      - Providers: providers.md
  - Choose a check:
      - Add a judge: judge.md
      - Presets and settings: presets.md
      - Serve a better sample: recovery.md
      - Calls, waiting and limits: costs.md
  - Watch and tune it:
      - Run in production: production.md
      - Report on traffic: monitoring.md
      - From live traffic to a threshold: traffic.md
      - Choose a threshold: threshold.md
      - Evaluation: evaluation.md
      - Tracing: tracing.md
      - Langfuse, RAGAS and LiteLLM: integrations.md
  - Look it up:
      - Command line: command-line.md
      - Files: files.md
      - Glossary: glossary.md
      - Compatibility: compatibility.md
      - Methods: methods.md
      - Benchmarks: benchmarks.md
      - The papers: papers.md
  - API reference:
      - uqconf: reference/uqconf.md
      - langchain_uqconf: reference/langchain.md
      - llamaindex_uqconf: reference/llamaindex.md
      - Records and evaluation: reference/records.md
      - Building blocks: reference/components.md
  - Change it:
      - Extend it: extending.md
      - Architecture: architecture.md
      - Contributing: contributing.md
