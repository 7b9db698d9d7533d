road:0.198 van:0.002 |n x:1.691 |c city=Pune |junk glass
rail:0.224 road:0.024 van:0.176 |n x:0.408 |c city=007 |junk glass
rail:0.453 road:0.253 van:0.053 |n x:-0.001 |c city=Lima |junk the
rail:0.009 road:0.209 van:0.409 |n x:0.6 |c city=Oslo |junk fast
road:0.022 van:0.178 |n x:0.505 |c city=Zürich |junk late
rail:0.040 road:0.160 van:0.360 |n x:-1.453 |c city=Oslo |junk fast
