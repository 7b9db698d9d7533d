shared |n x:1.624 |c city=007 |junk late
2:1 'road |item size:2 road
1:2 'rail |item size:1 rail

shared |n x:-1.073 |c city=Oslo |junk the
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:1.745 |c city=Zürich |junk the
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-0.249 |c city=Zürich |junk big
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:-0.322 |c city=007 |junk late
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van

shared |n x:-1.1 |c city=Zürich |junk box
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:0.042 |c city=Oslo |junk box
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:1.145 |c city=007 |junk red
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van

shared |n x:0.901 |c city=Zürich |junk red
2:1 'road |item size:2 road
1:2 'rail |item size:1 rail

shared |n x:-0.936 |c city=007 |junk box
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-0.692 |c city=Oslo |junk box
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:-0.845 |c city=007 |junk fast
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:-1.117 |c city=Zürich |junk the
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:0.742 |c city=007 |junk box
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-0.747 |c city=007 |junk the
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van

shared |n x:-0.637 |c city=Oslo |junk the
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:0.12 |c city=Zürich |junk big
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

shared |n x:-0.352 |c city=Oslo |junk fast
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:-0.209 |c city=Zürich |junk box
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van

shared |n x:0.931 |c city=Oslo |junk box
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-0.754 |c city=Oslo |junk red
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:-0.298 |c city=Zürich |junk red
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:1.132 |c city=Oslo |junk late
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-1.396 |c city=Oslo |junk big
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:0.16 |c city=007 |junk red
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-2.022 |c city=Zürich |junk big
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:0.23 |c city=007 |junk late
2:1 'road |item size:2 road
1:2 'rail |item size:1 rail

shared |n x:-0.201 |c city=Oslo |junk box
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:0.198 |c city=007 |junk fast
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:0.378 |c city=Oslo |junk red
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van

shared |n x:1.199 |c city=Oslo |junk big
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-0.639 |c city=007 |junk late
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

shared |n x:-0.344 |c city=Oslo |junk red
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:0.698 |c city=Zürich |junk red
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:0.403 |c city=Zürich |junk big
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:0.169 |c city=Zürich |junk box
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:-0.266 |c city=Zürich |junk red
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:0.315 |c city=Zürich |junk big
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

shared |n x:0.351 |c city=Zürich |junk box
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

shared |n x:-1.616 |c city=007 |junk late
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:-0.025 |c city=Zürich |junk late
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:1.967 |c city=007 |junk box
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:1.628 |c city=007 |junk red
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van

shared |n x:0.863 |c city=007 |junk box
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van
2:1 'road |item size:2 road

shared |n x:-1.23 |c city=Zürich |junk the
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:-0.624 |c city=Oslo |junk the
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:0.802 |c city=Oslo |junk the
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

shared |n x:-0.102 |c city=Oslo |junk red
1:0 'rail |item size:1 rail
3:2 'van |item size:3 van

shared |n x:0.529 |c city=007 |junk fast
2:1 'road |item size:2 road
1:2 'rail |item size:1 rail

shared |n x:0.618 |c city=007 |junk fast
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van

shared |n x:-0.31 |c city=007 |junk the
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van

shared |n x:2.187 |c city=Zürich |junk late
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van

shared |n x:-0.136 |c city=Zürich |junk the
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:-1.122 |c city=Oslo |junk box
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:0.249 |c city=007 |junk fast
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van

shared |n x:-0.175 |c city=Oslo |junk fast
2:1 'road |item size:2 road
1:0 'rail |item size:1 rail

shared |n x:2.191 |c city=Oslo |junk late
1:2 'rail |item size:1 rail
3:0 'van |item size:3 van

shared |n x:0.901 |c city=Oslo |junk big
2:0 'road |item size:2 road
1:1 'rail |item size:1 rail

shared |n x:0.044 |c city=Zürich |junk red
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van

shared |n x:-0.287 |c city=007 |junk red
1:1 'rail |item size:1 rail
3:1 'van |item size:3 van
2:0 'road |item size:2 road

