shared |n x:1.691 |c city=Pune |junk glass
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van

shared |n x:0.408 |c city=007 |junk glass
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

shared |n x:-0.001 |c city=Lima |junk the
2:1 'road |item size:2 road
1:2 'rail |item size:1 rail

shared |n x:0.6 |c city=Oslo |junk fast
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:0.505 |c city=Zürich |junk late
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

shared |n x:-1.453 |c city=Oslo |junk fast
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

