shared |n x:1.691 |c city=Pune |junk glass
'rail |item size:1 rail
0:-0.769:0.5 'van |item size:3 van

shared |n x:0.408 |c city=007 |junk glass
'rail |item size:1 rail
'van |item size:3 van
0:-0.864:0.3333 'road |item size:2 road

shared |n x:-0.001 |c city=Lima |junk the
'road |item size:2 road
0:-0.273:0.5 'rail |item size:1 rail

shared |n x:0.6 |c city=Oslo |junk fast
'road |item size:2 road
0:-0.74:0.5 'rail |item size:1 rail

shared |n x:0.505 |c city=Zürich |junk late
'rail |item size:1 rail
'van |item size:3 van
0:-0.857:0.3333 'road |item size:2 road

shared |n x:-1.453 |c city=Oslo |junk fast
'rail |item size:1 rail
0:-0.225:0.5 'van |item size:3 van

