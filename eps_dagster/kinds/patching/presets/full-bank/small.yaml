# The full bank, with only the first four carriers of each cell.

include: [bank.yaml]
max_carriers: 4
