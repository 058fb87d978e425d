"""The oracle, which turns decoders into cuts: the two rescalings, the search over λ, and branch and bound."""
