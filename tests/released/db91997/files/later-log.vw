3:-0.769:0.5 1 'u0 |n x:1.691 |c city=Pune |junk glass
2:-0.864:0.3333 1 3 'u0 |n x:0.408 |c city=007 |junk glass
1:-0.273:0.5 2 'u1 |n x:-0.001 |c city=Lima |junk the
1:-0.74:0.5 2 'u1 |n x:0.6 |c city=Oslo |junk fast
2:-0.857:0.3333 1 3 'u2 |n x:0.505 |c city=Zürich |junk late
3:-0.225:0.5 1 'u2 |n x:-1.453 |c city=Oslo |junk fast
