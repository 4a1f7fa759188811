"""The papers' own figures: Özkan 2014, tables 1 to 20, and Ren, Moeslund, Tang and Ramampiaro 2013, tables 1 and 2."""

from .jobs import rows_of

# In the order of `rows_of`. Three misprints are corrected from the thesis's other figures.
RECALLS = {
    "sift": [0.6023, 0.7345, 0.678, 0.742, 0.7206, 0.7942, 0.7654, 0.8006, 0.727, 0.7739, 0.7558, 0.7835],
    "opponent": [0.5117, 0.6972, 0.6311, 0.7196, 0.6375, 0.7526, 0.7142, 0.7569, 0.6151, 0.71, 0.6908, 0.7174],
    "fsift": [0.6055, 0.7889, 0.7004, 0.7985, 0.7462, 0.8496, 0.8134, 0.8516, 0.7484, 0.8294, 0.7846, 0.8326],
    "surf": [0.6268, 0.7249, 0.6961, 0.7377, 0.7324, 0.7803, 0.7622, 0.7654, 0.6545, 0.7356, 0.7004, 0.743],
    "hog": [0.3432, 0.5554, 0.4476, 0.5991, 0.4349, 0.6023],
    "mbh": [0.1471, 0.3251, 0.1993, 0.3539, 0.1982, 0.3507],
}
F1S = {
    "sift": [0.7503, 0.8453, 0.8065, 0.8503, 0.8361, 0.8837, 0.8655, 0.8877, 0.8404, 0.871, 0.8593, 0.877],
    "opponent": [0.6755, 0.82, 0.7723, 0.8353, 0.7771, 0.8573, 0.832, 0.8603, 0.7602, 0.8288, 0.8156, 0.8339],
    "fsift": [0.7528, 0.8804, 0.8222, 0.8863, 0.8531, 0.9171, 0.8955, 0.9182, 0.8545, 0.9051, 0.8777, 0.907],
    "surf": [0.7691, 0.8389, 0.8193, 0.8475, 0.8439, 0.875, 0.8635, 0.8655, 0.7897, 0.8461, 0.8222, 0.851],
    "hog": [0.5098, 0.7127, 0.6171, 0.7478, 0.605, 0.7503],
    "mbh": [0.2557, 0.4895, 0.3315, 0.5216, 0.3299, 0.5182],
}
# For one second of a query against 100 hours.
SPATIAL_MS = dict(zip(rows_of("sift"), [40, 100, 60, 120, 50, 110, 70, 130, 70, 120, 90, 140]))
MILLISECONDS = SPATIAL_MS | dict(zip(rows_of("hog"), [10, 50, 20, 70, 30, 90]))
BEST_BY_KIND = [0.7313, 0.9552, 0.8432, 0.9552, 0.985, 0.8059, 0.6865]
# Precision and recall in the row with the best F1.
REN = {
    "saliency": (0.17, 0.571),
    "tf-idf": (0.16, 0.5),
    "HE+WGC, 65 words": (0.16, 0.5),
    "HE+WGC, 20,000 words": (0.076, 0.857),
    "saliency, no filter": (0.15, 0.5),
    "saliency, L = 40": (0.09, 0.643),
}


def of(recipe: str) -> tuple[float, float, float]:
    """Recall, precision and F1."""
    feature, row = recipe.split("+", 1)
    recall, f1 = (table[feature][rows_of(feature).index(row)] for table in (RECALLS, F1S))
    return recall, f1 * recall / (2 * recall - f1), f1
