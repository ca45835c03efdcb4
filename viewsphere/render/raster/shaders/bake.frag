// For one texel of the charts: the share of each lobe of the sky that the object leaves open.
// `shadows` holds the object's depth from PAIRS opposite pairs of directions, in tiles.
layout(binding = 0) uniform sampler2D points;
layout(binding = 1) uniform sampler2D normals;
uniform vec3 upward[PAIRS];

layout(location = 0) out vec4 openness[3];

void main() {
    ivec2 place = ivec2(gl_FragCoord.xy);
    int rows = textureSize(points, 0).y;
    bool back = place.y >= rows;
    place.y -= back ? rows : 0;
    vec3 n = texelFetch(normals, place, 0).xyz * (back ? -1.0 : 1.0);
    vec3 point = texelFetch(points, place, 0).xyz / REACH + n * (1.0 / float(TILE));

    mat3x4 seen = mat3x4(0.0), whole = mat3x4(0.0);
    vec2 overall = vec2(1e-6);
    for (int pair = 0; pair < PAIRS; pair++) {
        // Of each pair, only the direction on this side of the surface can light it.
        float cosine = dot(n, upward[pair]);
        vec3 d = cosine < 0.0 ? -upward[pair] : upward[pair];
        vec2 tile = vec2(float(2 * pair % ACROSS) + (cosine < 0.0 ? 1.0 : 0.0), 2 * pair / ACROSS);
        float level = length(d.xy), across = d.x * point.y - d.y * point.x, outward = dot(d.xy, point.xy);
        vec3 clip = vec3(across / level, level * point.z - d.z * outward / level, -dot(d, point) - 1.0 / float(TILE));
        vec2 uv = (tile + clip.xy * 0.5 + 0.5) / vec2(ACROSS, 2 * PAIRS / ACROSS);
        float open = textureLod(shadows, vec3(uv, clip.z * 0.5 + 0.5), 0.0);
        mat3x4 along = along_lobes(d);
        for (int i = 0; i < 3; i++) {
            vec4 weight = max(along[i], 0.0);
            weight *= weight * weight;
            weight *= weight * abs(cosine);
            whole[i] += weight;
            seen[i] += weight * open;
        }
        overall += abs(cosine) * vec2(open, 1.0);
    }
    // A lobe below the horizon takes the mean, for normals that lean towards it.
    for (int i = 0; i < 3; i++) openness[i] = (seen[i] + 0.002 * overall.x / overall.y) / (whole[i] + 0.002);
}
