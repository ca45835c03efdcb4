// Blender's Principled shader under a panorama, with the light that the object keeps from and throws on itself.
#ifndef SUNS
#define SUNS 0
#endif

layout(binding = 5) uniform sampler2D openness_0;
layout(binding = 6) uniform sampler2D openness_1;
layout(binding = 7) uniform sampler2D openness_2;
layout(binding = 8) uniform sampler2DArray reflections;
layout(binding = 9) uniform sampler2D reflectance_table;

float total(vec4 values) { return dot(values, vec4(1.0)); }

vec3 sky_towards(vec3 d, float roughness) {
    vec2 uv = octahedral(vec3(yaw.x * d.x + yaw.y * d.y, yaw.x * d.y - yaw.y * d.x, d.z)) * (47.5 / 96.0) + 0.5;
    vec3 stored = textureLod(reflections, vec3(uv, roughness * 20.0), 0.0).rgb;
    stored *= stored;
    return stored / (1.002 - stored);
}

// `diffuse_share` scales all but reflection and emission, for glass.
vec3 shade(Surface s, vec3 point, float diffuse_share) {
    vec3 n = s.normal, v = normalize(eye - point);
    float facing = clamp(dot(n, v), 0.02, 1.0);
    float alpha2 = max(s.roughness * s.roughness, 0.02);
    alpha2 *= alpha2;

    // What the specular layer reflects, light that scatters many times between its facets included.
    vec2 table = textureLod(reflectance_table, (vec2(facing, s.roughness) * 15.0 + 0.5) / 16.0, 0.0).rg;
    float once = table.r, rise = table.g * table.g * min(s.reflectance * 50.0, 1.0);
    vec3 head_on = mix(vec3(s.reflectance), s.base, s.metallic);
    vec3 mean_fresnel = head_on + 0.05 * (1.0 - head_on);
    vec3 regained = 1.0 + mean_fresnel * once / (1.0 - mean_fresnel * (1.0 - once)) * (1.0 - once) / once;
    vec3 specular = (head_on * (once - rise) + rise) * regained;
    vec3 diffuse = s.base * (1.0 - s.metallic) * (1.0 - s.reflectance * (once - rise) - rise) * diffuse_share;

    // A rough surface reflects light from nearer its normal.
    float smoothness = 1.0 - s.roughness * s.roughness;
    vec3 r = normalize(mix(n, reflect(-v, n), smoothness * (sqrt(smoothness) + 1.0 - smoothness)));
    mat3x4 open = mat3x4(textureLod(openness_0, s.chart_uv, 0.0), textureLod(openness_1, s.chart_uv, 0.0),
                         textureLod(openness_2, s.chart_uv, 0.0));
    mat3x4 to_normal = along_lobes(n), to_mirror = along_lobes(r);
    vec3 all_sky = vec3(1e-6), seen_sky = vec3(0.0), bounced = vec3(0.0);
    vec4 weights = vec4(0.0), seen = vec4(0.0), mirror_weights = vec4(0.0), mirror_seen = vec4(0.0);
    for (int i = 0; i < 3; i++) {
        vec4 weight = max(to_normal[i] + 0.35, 0.0), mirror = max(to_mirror[i], 0.0);
        mirror *= mirror;
        mirror *= mirror;
        all_sky += lobe_light[i] * weight;
        seen_sky += lobe_light[i] * (weight * open[i]);
        bounced += lobe_bounce[i] * (weight - weight * open[i]);
        weights += weight;
        seen += weight * open[i];
        mirror_weights += mirror;
        mirror_seen += mirror * open[i];
    }
    float hidden = 1.0 - total(seen) / total(weights), mirror_open = total(mirror_seen) / total(mirror_weights);

    vec3 sky = sky_towards(n, 1.0), unshaded = sky, light = s.emission;
    for (int i = 0; i < SUNS; i++) {
        vec3 l = sun_direction[i].xyz, h = normalize(l + v);
        float lit = max(dot(n, l), 0.0), texel = 2.0 * REACH / float(textureSize(shadows, 0).y);
        vec3 place = (to_sun[i] * vec4(point + texel * (1.5 * n + l), 1.0)).xyz * 0.5 + 0.5;
        float sunlit = textureLod(shadows, vec3((place.x + float(i)) * 0.5, place.yz), 0.0);
        float spread = dot(n, h) * dot(n, h) * (alpha2 - 1.0) + 1.0, grazing = 1.0 - dot(v, h);
        float masking = 0.5 / (lit * sqrt(facing * facing * (1.0 - alpha2) + alpha2) +
                               facing * sqrt(lit * lit * (1.0 - alpha2) + alpha2));
        grazing *= grazing * grazing * grazing * grazing;
        vec3 glint = mix(head_on, vec3(min(50.0 * s.reflectance, 1.0)), grazing) * alpha2 * masking / (spread * spread);
        light += sun_colour[i].rgb * (lit * sunlit) * (diffuse + glint * regained);
        unshaded += sun_colour[i].rgb * lit;
    }

    // What hides the sky is taken to be much like this surface: in colour, in its light and in how shut in it is.
    // The constants were fitted to converged Cycles images.
    vec3 neighbour = mix(s.base, mean_colour, 0.7);
    vec3 facing_light = bounced / max(total(weights) - total(seen), 1e-3);
    vec3 incoming = 0.7 * min(facing_light, 4.0 * unshaded) + 0.05 * unshaded;
    vec3 bounce = incoming * neighbour * (1.0 - 0.95 * hidden) / (1.0 - 0.4 * hidden * neighbour);
    light += diffuse * (sky * seen_sky / all_sky + hidden * bounce);
    return light + specular * mix(bounce, sky_towards(r, s.roughness), mirror_open);
}
