3 1 |n x:1.691 |c city=Pune |junk glass
2 2 |n x:0.408 |c city=007 |junk glass
3 1 |n x:-0.001 |c city=Lima |junk the
1 2 |n x:0.6 |c city=Oslo |junk fast
2 1 |n x:0.505 |c city=Zürich |junk late
1 2 |n x:-1.453 |c city=Oslo |junk fast
