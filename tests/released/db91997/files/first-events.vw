shared |n x:1.624 |c city=007 |junk late
'road |item size:2 road
0:-0.173:0.5 'rail |item size:1 rail

shared |n x:-1.073 |c city=Oslo |junk the
'rail |item size:1 rail
0:-0.055:0.5 'van |item size:3 van

shared |n x:1.745 |c city=Zürich |junk the
'rail |item size:1 rail
'van |item size:3 van
0:-0.236:0.3333 'road |item size:2 road

shared |n x:-0.249 |c city=Zürich |junk big
'road |item size:2 road
0:-0.184:0.5 'rail |item size:1 rail

shared |n x:-0.322 |c city=007 |junk late
'rail |item size:1 rail
0:-0.016:0.5 'van |item size:3 van

shared |n x:-1.1 |c city=Zürich |junk box
'rail |item size:1 rail
'van |item size:3 van
0:-0.126:0.3333 'road |item size:2 road

shared |n x:0.042 |c city=Oslo |junk box
'rail |item size:1 rail
0:-0.204:0.5 'van |item size:3 van

shared |n x:1.145 |c city=007 |junk red
'rail |item size:1 rail
0:-0.976:0.5 'van |item size:3 van

shared |n x:0.901 |c city=Zürich |junk red
'road |item size:2 road
0:-0.0:0.5 'rail |item size:1 rail

shared |n x:-0.936 |c city=007 |junk box
'rail |item size:1 rail
'van |item size:3 van
0:-0.293:0.3333 'road |item size:2 road

shared |n x:-0.692 |c city=Oslo |junk box
'road |item size:2 road
0:-0.813:0.5 'rail |item size:1 rail

shared |n x:-0.845 |c city=007 |junk fast
'road |item size:2 road
0:-0.292:0.5 'rail |item size:1 rail

shared |n x:-1.117 |c city=Zürich |junk the
'road |item size:2 road
0:-0.881:0.5 'rail |item size:1 rail

shared |n x:0.742 |c city=007 |junk box
'rail |item size:1 rail
'van |item size:3 van
0:-0.249:0.3333 'road |item size:2 road

shared |n x:-0.747 |c city=007 |junk the
'rail |item size:1 rail
0:-0.172:0.5 'van |item size:3 van

shared |n x:-0.637 |c city=Oslo |junk the
'rail |item size:1 rail
0:-0.188:0.5 'van |item size:3 van

shared |n x:0.12 |c city=Zürich |junk big
'rail |item size:1 rail
'van |item size:3 van
0:-0.786:0.3333 'road |item size:2 road

shared |n x:-0.352 |c city=Oslo |junk fast
'rail |item size:1 rail
0:-0.176:0.5 'van |item size:3 van

shared |n x:-0.209 |c city=Zürich |junk box
'rail |item size:1 rail
0:-0.225:0.5 'van |item size:3 van

shared |n x:0.931 |c city=Oslo |junk box
'rail |item size:1 rail
'van |item size:3 van
0:-0.257:0.3333 'road |item size:2 road

shared |n x:-0.754 |c city=Oslo |junk red
'rail |item size:1 rail
0:-0.226:0.5 'van |item size:3 van

shared |n x:-0.298 |c city=Zürich |junk red
'road |item size:2 road
0:-0.209:0.5 'rail |item size:1 rail

shared |n x:1.132 |c city=Oslo |junk late
'rail |item size:1 rail
'van |item size:3 van
0:-0.259:0.3333 'road |item size:2 road

shared |n x:-1.396 |c city=Oslo |junk big
'rail |item size:1 rail
'van |item size:3 van
0:-0.097:0.3333 'road |item size:2 road

shared |n x:0.16 |c city=007 |junk red
'rail |item size:1 rail
'van |item size:3 van
0:-0.201:0.3333 'road |item size:2 road

shared |n x:-2.022 |c city=Zürich |junk big
'rail |item size:1 rail
'van |item size:3 van
0:-0.135:0.3333 'road |item size:2 road

shared |n x:0.23 |c city=007 |junk late
'road |item size:2 road
0:-0.115:0.5 'rail |item size:1 rail

shared |n x:-0.201 |c city=Oslo |junk box
'rail |item size:1 rail
0:-0.123:0.5 'van |item size:3 van

shared |n x:0.198 |c city=007 |junk fast
'rail |item size:1 rail
'van |item size:3 van
0:-0.12:0.3333 'road |item size:2 road

shared |n x:0.378 |c city=Oslo |junk red
'rail |item size:1 rail
0:-0.095:0.5 'van |item size:3 van

shared |n x:1.199 |c city=Oslo |junk big
'rail |item size:1 rail
'van |item size:3 van
0:-0.187:0.3333 'road |item size:2 road

shared |n x:-0.639 |c city=007 |junk late
'rail |item size:1 rail
'van |item size:3 van
0:-0.829:0.3333 'road |item size:2 road

shared |n x:-0.344 |c city=Oslo |junk red
'road |item size:2 road
0:-0.992:0.5 'rail |item size:1 rail

shared |n x:0.698 |c city=Zürich |junk red
'rail |item size:1 rail
'van |item size:3 van
0:-0.203:0.3333 'road |item size:2 road

shared |n x:0.403 |c city=Zürich |junk big
'road |item size:2 road
0:-0.06:0.5 'rail |item size:1 rail

shared |n x:0.169 |c city=Zürich |junk box
'road |item size:2 road
0:-0.128:0.5 'rail |item size:1 rail

shared |n x:-0.266 |c city=Zürich |junk red
'road |item size:2 road
0:-0.803:0.5 'rail |item size:1 rail

shared |n x:0.315 |c city=Zürich |junk big
'rail |item size:1 rail
'van |item size:3 van
0:-0.939:0.3333 'road |item size:2 road

shared |n x:0.351 |c city=Zürich |junk box
'rail |item size:1 rail
'van |item size:3 van
0:-0.964:0.3333 'road |item size:2 road

shared |n x:-1.616 |c city=007 |junk late
'road |item size:2 road
0:-0.971:0.5 'rail |item size:1 rail

shared |n x:-0.025 |c city=Zürich |junk late
'road |item size:2 road
0:-0.199:0.5 'rail |item size:1 rail

shared |n x:1.967 |c city=007 |junk box
'rail |item size:1 rail
'van |item size:3 van
0:-0.081:0.3333 'road |item size:2 road

shared |n x:1.628 |c city=007 |junk red
'rail |item size:1 rail
0:-0.776:0.5 'van |item size:3 van

shared |n x:0.863 |c city=007 |junk box
'rail |item size:1 rail
'van |item size:3 van
0:-0.257:0.3333 'road |item size:2 road

shared |n x:-1.23 |c city=Zürich |junk the
'road |item size:2 road
0:-0.858:0.5 'rail |item size:1 rail

shared |n x:-0.624 |c city=Oslo |junk the
'rail |item size:1 rail
0:-0.241:0.5 'van |item size:3 van

shared |n x:0.802 |c city=Oslo |junk the
'rail |item size:1 rail
'van |item size:3 van
0:-0.872:0.3333 'road |item size:2 road

shared |n x:-0.102 |c city=Oslo |junk red
'rail |item size:1 rail
0:-0.22:0.5 'van |item size:3 van

shared |n x:0.529 |c city=007 |junk fast
'road |item size:2 road
0:-0.156:0.5 'rail |item size:1 rail

shared |n x:0.618 |c city=007 |junk fast
'rail |item size:1 rail
0:-0.931:0.5 'van |item size:3 van

shared |n x:-0.31 |c city=007 |junk the
'rail |item size:1 rail
0:-0.171:0.5 'van |item size:3 van

shared |n x:2.187 |c city=Zürich |junk late
'rail |item size:1 rail
0:-0.84:0.5 'van |item size:3 van

shared |n x:-0.136 |c city=Zürich |junk the
'road |item size:2 road
0:-0.103:0.5 'rail |item size:1 rail

shared |n x:-1.122 |c city=Oslo |junk box
'road |item size:2 road
0:-0.72:0.5 'rail |item size:1 rail

shared |n x:0.249 |c city=007 |junk fast
'rail |item size:1 rail
0:-0.813:0.5 'van |item size:3 van

shared |n x:-0.175 |c city=Oslo |junk fast
'road |item size:2 road
0:-0.724:0.5 'rail |item size:1 rail

shared |n x:2.191 |c city=Oslo |junk late
'rail |item size:1 rail
0:-0.995:0.5 'van |item size:3 van

shared |n x:0.901 |c city=Oslo |junk big
'road |item size:2 road
0:-0.055:0.5 'rail |item size:1 rail

shared |n x:0.044 |c city=Zürich |junk red
'rail |item size:1 rail
0:-0.244:0.5 'van |item size:3 van

shared |n x:-0.287 |c city=007 |junk red
'rail |item size:1 rail
'van |item size:3 van
0:-0.962:0.3333 'road |item size:2 road

