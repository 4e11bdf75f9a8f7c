select
    study,
    first_measure,
    second_measure,
    n,
    rho,
from ladder_reads.agreement
