module draw_circle(x, y, radius) {
    translate([x, y]) circle(radius);
}

module draw_ellipse(x, y, width, height, angle) {
    if (width > 0 && height > 0)
        translate([x, y]) rotate(angle) scale([width, height]) circle(d = 1);
}

module draw_rect(x, y, width, height, angle, corner) {
    r = min(corner, width / 2, height / 2);
    translate([x, y]) rotate(angle)
        if (r > 0)
            hull() for (i = [-1, 1], j = [-1, 1])
                translate([i * (width / 2 - r), j * (height / 2 - r)]) circle(r);
        else
            square([width, height], center = true);
}

module draw_triangle(x1, y1, x2, y2, x3, y3) {
    polygon([[x1, y1], [x2, y2], [x3, y3]]);
}

module draw_ngon(x, y, count, radius, angle, corner) {
    r = min(corner, radius * cos(180 / count));
    translate([x, y]) rotate(angle)
        if (r > 0)
            hull() for (i = [1 : count])
                rotate(360 * i / count) translate([radius - r / cos(180 / count), 0]) circle(r);
        else
            circle(radius, $fn = count);
}

module draw_star(x, y, count, radius, inner_radius, angle) {
    translate([x, y]) rotate(angle) polygon([for (i = [1 : 2 * count])
        (i % 2 ? inner_radius : radius) * [cos(180 * i / count), sin(180 * i / count)]]);
}

module draw_path(edges) {
    polygon(flatten_edges(edges));
}

module draw_line(edges, width) {
    points = flatten_edges(edges);
    for (i = [1 : len(points) - 1])
        hull() for (point = [points[i - 1], points[i]]) translate(point) circle(d = width);
}

module draw_border(width) {
    difference() {
        offset(r = width / 2) children();
        offset(r = -width / 2) children();
    }
}

module repeat_mirror(position, normal) {
    children();
    translate(position * normal) mirror(normal) translate(-position * normal) children();
}

module repeat_ring(x, y, count) {
    for (i = [1 : count]) rotate_about(x, y, 360 * i / count) children();
}

module repeat_grid(columns, rows, dx, dy) {
    for (i = [0 : columns - 1], j = [0 : rows - 1]) translate([i * dx, j * dy]) children();
}

module repeat_copies(offsets) {
    children();
    for (shift = offsets) translate(shift) children();
}

module rotate_about(x, y, angle) {
    translate([x, y]) rotate(angle) translate([-x, -y]) children();
}

function flatten_edges(edges) = concat([edges[0]], [for (i = [1 : len(edges) - 1])
    let (edge = edges[i], start = [edges[i - 1][0], edges[i - 1][1]], end = [edge[0], edge[1]])
    each len(edge) == 2 ? [end]
        : len(edge) == 3 ? flatten_arc(start, end, edge[2])
        : flatten_curve(start, [edge[2], edge[3]], [edge[4], edge[5]], end)]);

function flatten_arc(start, end, sweep) =
    let (half = (end - start) / 2, steps = ceil(abs(sweep) / 360 * $fn))
    let (arm = [half.y, -half.x] * cos(sweep / 2) / sin(sweep / 2) - half)
    [for (i = [1 : steps]) let (angle = sweep * i / steps)
        i == steps ? end : start + arm * (cos(angle) - 1) + [-arm.y, arm.x] * sin(angle)];

function flatten_curve(a, b, c, d) = [for (i = [1 : 24]) let (t = i / 24, s = 1 - t)
    s * s * s * a + 3 * s * t * (s * b + t * c) + t * t * t * d];
