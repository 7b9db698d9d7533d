shared |n x:-0.312 |c city=Pune |junk box
'air |item size:4 air
'van |item size:3 van
0:-0.061:0.3333 'road |item size:2 road

shared |n x:-0.899 |c city=Oslo |junk the
'air |item size:4 air
'van |item size:3 van
0:-0.147:0.3333 'road |item size:2 road

shared |n x:1.127 |c city=Pune |junk late
'air |item size:4 air
0:-0.011:0.5 'van |item size:3 van

shared |n x:-0.43 |c city=Lima |junk new
'rail |item size:1 rail
'sea |item size:5 sea
0:-0.095:0.3333 'air |item size:4 air

shared |n x:-0.336 |c city=Zürich |junk glass
'rail |item size:1 rail
'sea |item size:5 sea
0:-0.259:0.3333 'air |item size:4 air

shared |n x:0.129 |c city=007 |junk fast
'rail |item size:1 rail
'sea |item size:5 sea
0:-0.167:0.3333 'air |item size:4 air

shared |n x:0.634 |c city=Zürich |junk fast
'road |item size:2 road
0:-0.164:0.5 'rail |item size:1 rail

shared |n x:1.813 |c city=Pune |junk box
'rail |item size:1 rail
'sea |item size:5 sea
0:-0.11:0.3333 'air |item size:4 air

shared |n x:0.825 |c city=007 |junk red
'air |item size:4 air
'van |item size:3 van
0:-0.248:0.3333 'road |item size:2 road

shared |n x:0.713 |c city=Lima |junk glass
'air |item size:4 air
'van |item size:3 van
0:-0.083:0.3333 'road |item size:2 road

shared |n x:-0.587 |c city=Oslo |junk big
'road |item size:2 road
0:-0.738:0.5 'rail |item size:1 rail

shared |n x:0.943 |c city=007 |junk late
'rail |item size:1 rail
'sea |item size:5 sea
0:-0.869:0.3333 'air |item size:4 air

shared |n x:-2.127 |c city=007 |junk glass
'rail |item size:1 rail
0:-0.08:0.5 'sea |item size:5 sea

shared |n x:0.234 |c city=Oslo |junk big
'rail |item size:1 rail
0:-0.232:0.5 'sea |item size:5 sea

shared |n x:-0.78 |c city=Pune |junk box
'air |item size:4 air
0:-0.754:0.5 'van |item size:3 van

shared |n x:-1.369 |c city=Oslo |junk box
'rail |item size:1 rail
0:-0.235:0.5 'sea |item size:5 sea

shared |n x:-0.561 |c city=Zürich |junk fast
'road |item size:2 road
0:-0.182:0.5 'rail |item size:1 rail

shared |n x:1.074 |c city=Zürich |junk new
'air |item size:4 air
0:-0.713:0.5 'van |item size:3 van

shared |n x:-0.471 |c city=007 |junk box
'rail |item size:1 rail
0:-0.168:0.5 'sea |item size:5 sea

shared |n x:-0.595 |c city=Oslo |junk box
'air |item size:4 air
0:-0.2:0.5 'van |item size:3 van

shared |n x:0.426 |c city=Pune |junk late
'rail |item size:1 rail
0:-0.981:0.5 'sea |item size:5 sea

shared |n x:0.727 |c city=Lima |junk big
'air |item size:4 air
'van |item size:3 van
0:-0.236:0.3333 'road |item size:2 road

shared |n x:0.447 |c city=Zürich |junk the
'road |item size:2 road
0:-0.225:0.5 'rail |item size:1 rail

shared |n x:0.174 |c city=Lima |junk late
'road |item size:2 road
0:-0.149:0.5 'rail |item size:1 rail

shared |n x:1.469 |c city=Lima |junk big
'air |item size:4 air
0:-0.013:0.5 'van |item size:3 van

