"""Settings for Sphinx, which `make site` runs."""

project = html_title = "jeffreys"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_static_path, html_css_files = ["style"], ["manual.css"]
html_show_copyright = html_show_sphinx = False
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    # Constructors such as from_frame come from a base class. What these bases add is for the verbs to call.
    "inherited-members": "object, tuple, Exception, Batched, Study, EffectStudy, TermStudy, Hypothesis, Density, "
    "EffectHypothesis, DensityHypothesis, PriorOnG, Likelihood, Described",
    "exclude-members": "baseline, batched, best_point, closed_form, describe, estimands, extended, fit_options, "
    "in_order, in_words, integrate_all, introduction, log_ratio, observe, pieces, response, steps, varied, words",
}
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
