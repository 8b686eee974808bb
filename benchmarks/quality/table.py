"""Prints results as Markdown: alert F1 for each set, after the NAB score where that set is among them."""


def print_head(title: str, sets: dict, *more: str) -> None:
    columns = [title, *["NAB score"] * ("nab" in sets), *sets, *more]
    print(f"\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def print_row(title: str, results: dict[str, tuple[float, float]], *more: object) -> None:
    nab = [f"{results['nab'][1]:.1f}"] if "nab" in results else []
    cells = [title, *nab, *(f"{f1:.3f}" for f1, _ in results.values()), *map(str, more)]
    print(f"| {' | '.join(cells)} |", flush=True)
