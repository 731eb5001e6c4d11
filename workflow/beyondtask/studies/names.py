"""Each study is a package here, with a file of the same name under workflow/rules/."""

NAMES = ("translations", "mixup", "fierce", "subsets", "fewshot", "robustness")
