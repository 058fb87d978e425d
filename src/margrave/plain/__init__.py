"""A plain `Problem`: the calls of its own Ψ, Δ and argmax methods, and the checks that they need."""
