ca 14.6:-0.769:0.05 |n x:1.691 |c city=Pune |junk glass
ca 20.96:-0.864:0.05 |n x:0.408 |c city=007 |junk glass
ca 28.18:-0.273:0.05 |n x:-0.001 |c city=Lima |junk the
ca 12.66:-0.74:0.05 |n x:0.6 |c city=Oslo |junk fast
ca 20.46:-0.857:0.05 |n x:0.505 |c city=Zürich |junk late
ca 25.0:-0.225:0.05 |n x:-1.453 |c city=Oslo |junk fast
