shared |n x:-0.312 |c city=Pune |junk box
4:0 'air |item size:4 air
3:1 'van |item size:3 van
2:2 'road |item size:2 road

shared |n x:-0.899 |c city=Oslo |junk the
4:3 'air |item size:4 air
3:2 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:1.127 |c city=Pune |junk late
4:1 'air |item size:4 air
3:2 'van |item size:3 van

shared |n x:-0.43 |c city=Lima |junk new
1:1 'rail |item size:1 rail
5:3 'sea |item size:5 sea
4:2 'air |item size:4 air

shared |n x:-0.336 |c city=Zürich |junk glass
1:1 'rail |item size:1 rail
5:3 'sea |item size:5 sea
4:2 'air |item size:4 air

shared |n x:0.129 |c city=007 |junk fast
1:2 'rail |item size:1 rail
5:2 'sea |item size:5 sea
4:1 'air |item size:4 air

shared |n x:0.634 |c city=Zürich |junk fast
2:1 'road |item size:2 road
1:2 'rail |item size:1 rail

shared |n x:1.813 |c city=Pune |junk box
1:4 'rail |item size:1 rail
5:0 'sea |item size:5 sea
4:1 'air |item size:4 air

shared |n x:0.825 |c city=007 |junk red
4:0 'air |item size:4 air
3:1 'van |item size:3 van
2:2 'road |item size:2 road

shared |n x:0.713 |c city=Lima |junk glass
4:0 'air |item size:4 air
3:1 'van |item size:3 van
2:2 'road |item size:2 road

shared |n x:-0.587 |c city=Oslo |junk big
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:0.943 |c city=007 |junk late
1:3 'rail |item size:1 rail
5:1 'sea |item size:5 sea
4:0 'air |item size:4 air

shared |n x:-2.127 |c city=007 |junk glass
1:0 'rail |item size:1 rail
5:4 'sea |item size:5 sea

shared |n x:0.234 |c city=Oslo |junk big
1:1 'rail |item size:1 rail
5:3 'sea |item size:5 sea

shared |n x:-0.78 |c city=Pune |junk box
4:1 'air |item size:4 air
3:0 'van |item size:3 van

shared |n x:-1.369 |c city=Oslo |junk box
1:0 'rail |item size:1 rail
5:4 'sea |item size:5 sea

shared |n x:-0.561 |c city=Zürich |junk fast
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:1.074 |c city=Zürich |junk new
4:1 'air |item size:4 air
3:0 'van |item size:3 van

shared |n x:-0.471 |c city=007 |junk box
1:1 'rail |item size:1 rail
5:3 'sea |item size:5 sea

shared |n x:-0.595 |c city=Oslo |junk box
4:3 'air |item size:4 air
3:2 'van |item size:3 van

shared |n x:0.426 |c city=Pune |junk late
1:4 'rail |item size:1 rail
5:0 'sea |item size:5 sea

shared |n x:0.727 |c city=Lima |junk big
4:1 'air |item size:4 air
3:2 'van |item size:3 van
2:3 'road |item size:2 road

shared |n x:0.447 |c city=Zürich |junk the
2:1 'road |item size:2 road
1:2 'rail |item size:1 rail

shared |n x:0.174 |c city=Lima |junk late
2:2 'road |item size:2 road
1:3 'rail |item size:1 rail

shared |n x:1.469 |c city=Lima |junk big
4:1 'air |item size:4 air
3:2 'van |item size:3 van

