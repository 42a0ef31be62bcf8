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
    "inherited-members": "object, tuple, BaseException, Batched, Study, EffectStudy, TermStudy, Hypothesis, "
    "Density, EffectHypothesis, DensityHypothesis, PriorOnG, Likelihood, Described",
    "exclude-members": "baseline, batched, best_point, closed_form, describe, estimands, extended, fit_options, "
    "in_order, in_words, integrate_all, introduction, log_ratio, observe, pieces, response, steps, varied, words, "
    "curves, defaults, ends, log_slope, modes_and_scales, noting, parts, places, side, split, symbolic, with_variants",
}
autodoc_inherit_docstrings = False
toc_object_entries_show_parents = "hide"
# Several names often share one entry, which Sphinx's own fields would repeat or take for a type.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
