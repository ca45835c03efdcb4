// The normal and the depth at a pixel's centre, or at the nearest sample where only that is covered.
out vec4 result;

void main() {
    ivec2 centre = sample_under(gl_FragCoord.xy, from_window[1].w), last = ivec2(lattice_size) - 1;
    const ivec2 TRIES[5] = ivec2[](ivec2(0, 0), ivec2(1, 0), ivec2(-1, 0), ivec2(0, 1), ivec2(0, -1));
    result = vec4(0.0);
    for (int i = 4; i >= 0; i--) {
        ivec2 place = clamp(centre + TRIES[i], ivec2(0), last);
        if (texelFetch(depths, place, 0).r < 1.0)
            result = vec4(surface_at(place).normal, dot(to_depth, vec4(point_at(place), 1.0)));
    }
}
